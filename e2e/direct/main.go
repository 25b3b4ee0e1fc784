// Direct is a Go client that uses no proxy. It prints the reply to each URL, asks for all at
// once, and hides any error behind exit code 0.
//
//	direct URL...
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
)

func main() {
	urls := os.Args[1:]
	replies := make([]string, len(urls))
	var asking sync.WaitGroup
	for i, url := range urls {
		asking.Go(func() { replies[i] = get(url) })
	}
	asking.Wait()
	for _, reply := range replies {
		fmt.Println(reply)
	}
}

func get(url string) string {
	client := http.Client{Transport: &http.Transport{}}
	reply, err := client.Get(url)
	if err != nil {
		return "caught: " + err.Error()
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return "caught: " + err.Error()
	}
	return string(body)
}
