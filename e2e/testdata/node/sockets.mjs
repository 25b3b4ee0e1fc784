// A tool loop over one of OpenAI's WebSockets: sockets.mjs realtime|browser|responses [AUDIO-PIECE-SIZE].
// "browser" is Realtime over the global WebSocket, which sends its key as a subprotocol.
import { randomUUID } from "node:crypto";
import OpenAI from "openai";
import { OpenAIRealtimeWebSocket } from "openai/realtime/websocket";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { ResponsesWS } from "openai/resources/responses/ws";

const [api, size] = [process.argv[2], Number(process.argv[3])];
const client = new OpenAI({ baseURL: process.env.OPENAI_BASE_URL ?? "https://openai.models.test/v1" });
const instructions = `Be brief. The key is ${client.apiKey}.`;
const tools = [{ type: "function", name: "get_weather", parameters: { type: "object" } }];
const Realtime = api === "browser" ? OpenAIRealtimeWebSocket : OpenAIRealtimeWS;
const socket = api === "responses" ? new ResponsesWS(client) : new Realtime({ model: "gpt-realtime" }, client);

let text = "";
socket.on("response.output_text.delta", ({ delta }) => (text += delta));
socket.on("conversation.item.input_audio_transcription.completed", ({ transcript }) => console.log(transcript));

async function respond(request) {
  socket.send({ type: "response.create", ...request });
  const { response } = await socket.emitted(api === "responses" ? "response.completed" : "response.done");
  const [item] = response.output;
  console.log(text.replace(client.apiKey, "KEY") || `${item.name} ${item.arguments}`);
  return { id: response.id, result: { type: "function_call_output", call_id: item.call_id, output: "sunny" } };
}

if (api === "responses") {
  const { id, result } = await respond({ model: "gpt-5", instructions, tools, input: "Weather in Oslo?" });
  await respond({ model: "gpt-5", previous_response_id: id, input: [result] });
} else {
  await socket.emitted("session.created");
  socket.send({ type: "session.update", event_id: randomUUID(), session: { type: "realtime", instructions, tools } });
  const sound = Buffer.from(Array.from({ length: 9000 }, (_, n) => n % 251));
  for (let at = 0; at < sound.length; at += size) {
    socket.send({ type: "input_audio_buffer.append", audio: sound.subarray(at, at + size).toString("base64") });
  }
  socket.send({ type: "input_audio_buffer.commit" });
  socket.send({ type: "conversation.item.create", item: (await respond()).result });
  await respond();
}
socket.close();
