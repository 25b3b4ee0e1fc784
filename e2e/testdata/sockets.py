"""A tool loop over one of OpenAI's WebSockets: sockets.py realtime|responses [AUDIO-PIECE-SIZE]."""
import base64
import os
import sys
import uuid

from openai import OpenAI

client = OpenAI(base_url=os.environ.get("OPENAI_BASE_URL", "https://openai.models.test/v1"))
instructions = f"Be brief. The key is {client.api_key}."
tools = [{"type": "function", "name": "get_weather", "parameters": {"type": "object"}}]


def response(connection):
    text = ""
    for event in connection:
        if event.type == "response.output_text.delta":
            text += event.delta
        elif event.type.endswith("transcription.completed"):
            print(event.transcript)
        elif event.type in ("response.done", "response.completed"):
            item = event.response.output[0]
            print(text.replace(client.api_key, "KEY") or f"{item.name} {item.arguments}")
            return event.response


def result(asked):
    return {"type": "function_call_output", "call_id": asked.output[0].call_id, "output": "sunny"}


if sys.argv[1] == "realtime":
    sound, size = bytes(n % 251 for n in range(9000)), int(sys.argv[2])
    with client.realtime.connect(model="gpt-realtime") as connection:
        connection.session.update(session={"type": "realtime", "instructions": instructions, "tools": tools}, event_id=str(uuid.uuid4()))
        for at in range(0, len(sound), size):
            connection.input_audio_buffer.append(audio=base64.b64encode(sound[at : at + size]).decode())
        connection.input_audio_buffer.commit()
        connection.response.create()
        connection.conversation.item.create(item=result(response(connection)))
        connection.response.create()
        response(connection)
else:
    with client.responses.connect() as connection:
        connection.response.create(model="gpt-5", instructions=instructions, tools=tools, input="Weather in Oslo?")
        asked = response(connection)
        connection.response.create(model="gpt-5", previous_response_id=asked.id, input=[result(asked)])
        response(connection)
