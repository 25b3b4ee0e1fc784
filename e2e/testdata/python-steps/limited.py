"""Calls a tool that a model's rate limit stops, and reads the error as an agent would."""

import openai

import retake


@retake.tool
def summarise(text: str) -> str | None:
    reply = openai.OpenAI(max_retries=0).chat.completions.create(
        model="gpt-4o", messages=[{"role": "user", "content": text}]
    )
    return reply.choices[0].message.content


try:
    summarise("a long report")
except openai.RateLimitError as error:
    print("wait", error.response.headers["retry-after"])
