"""Makes a plain call and a streamed one, and prints what the SDK made of each: supplied.py API."""

import json
import sys

MESSAGES = [{"role": "user", "content": "Weather?"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}


def chat(stream):
    import openai

    api = openai.OpenAI(base_url="https://openai.models.test/v1", _strict_response_validation=True).chat.completions
    ask = {"model": "m", "messages": MESSAGES, "tools": [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]}
    if stream:
        with api.stream(**ask, stream_options={"include_usage": True}) as events:
            message = events.get_final_completion().choices[0].message
    else:
        message = api.create(**ask).choices[0].message
    return message.content, [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or []]


def responses(stream):
    import openai

    api = openai.OpenAI(base_url="https://openai.models.test/v1", _strict_response_validation=True).responses
    ask = {"model": "m", "input": MESSAGES, "tools": [{"type": "function", "name": "weather", "parameters": CITY}]}
    if stream:
        with api.stream(**ask) as events:
            reply = events.get_final_response()
    else:
        reply = api.create(**ask)
    return reply.output_text, [(c.name, json.loads(c.arguments)) for c in reply.output if c.type == "function_call"]


def anthropic(stream):
    import anthropic

    api = anthropic.Anthropic(base_url="https://anthropic.models.test", _strict_response_validation=True).messages
    ask = {"model": "m", "max_tokens": 64, "messages": MESSAGES, "tools": [{"name": "weather", "input_schema": CITY}]}
    if stream:
        with api.stream(**ask) as events:
            content = events.get_final_message().content
    else:
        content = api.create(**ask).content
    return content[0].text, [(c.name, c.input) for c in content if c.type == "tool_use"]


def gemini(stream):
    from google import genai

    client = genai.Client(http_options={"base_url": "https://gemini.models.test"})
    ask = {"model": "m", "contents": "Weather?", "config": {"tools": [{"function_declarations": [{"name": "weather"}]}]}}
    replies = list(client.models.generate_content_stream(**ask)) if stream else [client.models.generate_content(**ask)]
    parts = [part for reply in replies for part in reply.parts]
    return "".join(p.text or "" for p in parts), [(p.function_call.name, p.function_call.args) for p in parts if p.function_call]


for label, stream in [("plain", False), ("stream", True)]:
    try:
        print(label, json.dumps(globals()[sys.argv[1]](stream)))
    except Exception as error:
        print(label, "caught:", error)
