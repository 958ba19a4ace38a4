// The WebSocket to `sild panel`, which reconnects by itself, and the display of refused commands.
import { select, setText } from "./dom.js";

const RECONNECT_DELAY_MS = 1000;
const SILENCE_TIMEOUT_MS = 8000;
const pendingReplies = new Map();
let socket;
let lastCommandId = 0;

export function showRefusal(text) {
  select("#refusal").hidden = !text;
  setText(select("#refusal span"), text ?? "");
}

/** Resolve to whether the daemon accepted the command. A command is never kept for a later connection. */
export async function sendCommand(method, params = {}) {
  let error = "NOT SENT: there is no connection to sild panel";
  if (socket.readyState === WebSocket.OPEN) {
    socket.send(JSON.stringify({ id: ++lastCommandId, method, params }));
    error = await new Promise((resolve) => pendingReplies.set(lastCommandId, resolve));
  }
  showRefusal(error);
  return !error;
}

/** `onMessage` receives each topic and its content. A lost connection is a status with an `error`. */
export function connect(onMessage) {
  socket = new WebSocket(`ws://${location.host}/ws${location.search}`);
  // A wireless link can fail with no close event.
  let silenceTimer = setTimeout(reconnect, SILENCE_TIMEOUT_MS);

  function reconnect() {
    clearTimeout(silenceTimer);
    socket.onclose = socket.onmessage = null;
    socket.close();
    for (const resolve of pendingReplies.values()) resolve("NO REPLY: the connection was lost, so the command may not have arrived");
    pendingReplies.clear();
    onMessage("status", { error: "no connection to sild panel; if it has a new token, open its new URL" });
    setTimeout(connect, RECONNECT_DELAY_MS, onMessage);
  }

  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    clearTimeout(silenceTimer);
    silenceTimer = setTimeout(reconnect, SILENCE_TIMEOUT_MS);
    const { topic, content } = JSON.parse(data);
    if (topic !== "reply") return onMessage(topic, content);
    pendingReplies.get(content.id)?.(content.error && `REFUSED: ${content.error}`);
    pendingReplies.delete(content.id);
  };
}
