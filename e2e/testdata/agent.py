"""An ordinary user of the providers' SDKs: agent.py SDK PROMPT."""

import sys

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}


def ask_openai(prompt):
    import openai

    create = openai.OpenAI(base_url="https://openai.models.test/v1").chat.completions.create
    messages = [{"role": "user", "content": prompt}]
    yield create(model="m", messages=messages).choices[0].message.content
    yield "".join(chunk.choices[0].delta.content or "" for chunk in create(model="m", messages=messages, stream=True))
    tools = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
    turn = create(model="m", messages=messages, tools=tools).choices[0].message
    call = turn.tool_calls[0]
    messages += [turn, {"role": "tool", "tool_call_id": call.id, "content": f"sunny in {call.function.arguments}"}]
    yield create(model="m", messages=messages, tools=tools).choices[0].message.content


def ask_anthropic(prompt):
    import anthropic

    api = anthropic.Anthropic(base_url="https://anthropic.models.test").messages
    ask = {"model": "m", "max_tokens": 64, "messages": [{"role": "user", "content": prompt}]}
    yield api.create(**ask).content[0].text
    with api.stream(**ask) as stream:
        yield stream.get_final_text()
    ask["tools"] = [{"name": "weather", "input_schema": CITY}]
    call = api.create(**ask).content[0]
    result = {"type": "tool_result", "tool_use_id": call.id, "content": f"sunny in {call.input}"}
    ask["messages"] += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    yield api.create(**ask).content[0].text


def ask_genai(prompt):
    from google import genai

    def weather(city: str) -> str:
        return f"sunny in {city}"

    client = genai.Client(http_options={"base_url": "https://gemini.models.test"})
    yield client.models.generate_content(model="m", contents=prompt).text
    yield "".join(chunk.text or "" for chunk in client.models.generate_content_stream(model="m", contents=prompt))
    yield client.models.generate_content(model="m", contents=prompt, config={"tools": [weather]}).text


agent = {"openai": ask_openai, "anthropic": ask_anthropic, "genai": ask_genai}[sys.argv[1]]
try:
    for label, text in zip(["plain", "stream", "tool"], agent(sys.argv[2])):
        print(f"{label}: {text}")
except Exception as error:
    print("caught:", error)
