package main

import (
	"context"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func askAnthropic(ctx context.Context, prompt string) error {
	client := anthropic.NewClient(option.WithBaseURL("https://anthropic.models.test"))
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 64, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}}
	reply, err := client.Messages.New(ctx, params)
	if err != nil {
		return err
	}
	fmt.Println("plain:", reply.Content[0].Text)

	fmt.Print("stream: ")
	stream := client.Messages.NewStreaming(ctx, params)
	for stream.Next() {
		fmt.Print(stream.Current().Delta.Text)
	}
	if err := stream.Err(); err != nil {
		return err
	}
	fmt.Println()

	params.Tools = []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "weather"}}}
	if reply, err = client.Messages.New(ctx, params); err != nil {
		return err
	}
	call := reply.Content[0]
	params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, "sunny in "+string(call.Input), false)))
	if reply, err = client.Messages.New(ctx, params); err != nil {
		return err
	}
	fmt.Println("tool:", reply.Content[0].Text)
	return nil
}
