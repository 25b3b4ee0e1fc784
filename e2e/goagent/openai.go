package main

import (
	"context"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

func askOpenAI(ctx context.Context, prompt string) error {
	client := openai.NewClient(option.WithBaseURL("https://openai.models.test/v1"))
	params := openai.ChatCompletionNewParams{Model: "m", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)}}
	reply, err := client.Chat.Completions.New(ctx, params)
	if err != nil {
		return err
	}
	fmt.Println("plain:", reply.Choices[0].Message.Content)

	fmt.Print("stream: ")
	stream := client.Chat.Completions.NewStreaming(ctx, params)
	for stream.Next() {
		fmt.Print(stream.Current().Choices[0].Delta.Content)
	}
	if err := stream.Err(); err != nil {
		return err
	}
	fmt.Println()

	params.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "weather"})}
	if reply, err = client.Chat.Completions.New(ctx, params); err != nil {
		return err
	}
	turn := reply.Choices[0].Message
	params.Messages = append(params.Messages, turn.ToParam(), openai.ToolMessage("sunny in "+turn.ToolCalls[0].Function.Arguments, turn.ToolCalls[0].ID))
	if reply, err = client.Chat.Completions.New(ctx, params); err != nil {
		return err
	}
	fmt.Println("tool:", reply.Choices[0].Message.Content)
	return nil
}
