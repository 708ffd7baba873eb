// The SDK's own mock model, with answers from a script. It also stands in for @ai-sdk/openai.

import * as mocks from "ai/test";

const MockModel = mocks.MockLanguageModelV4 ?? mocks.MockLanguageModelV3;
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };

export const text = (text) => ({ type: "text", text });
export const toolCall = (id) => ({
  type: "tool-call",
  toolCallId: id,
  toolName: "look",
  input: "{}",
});

/** `answer` gets the prompt and the number of the call, and returns the reply's parts. */
export function scripted(answer) {
  const prompts = [];
  function reply({ prompt }) {
    const content = answer(prompt, prompts.push(prompt) - 1);
    const unified = content.some((part) => part.type === "tool-call") ? "tool-calls" : "stop";
    return { content, finishReason: { unified }, usage, warnings: [] };
  }
  const model = new MockModel({
    doGenerate: async (call) => reply(call),
    doStream: async (call) => {
      const { content, finishReason } = reply(call);
      const parts = [...content.flatMap(streamed), { type: "finish", finishReason, usage }];
      return { stream: mocks.convertArrayToReadableStream(parts) };
    },
  });
  return Object.assign(model, { prompts });
}

function streamed(part) {
  if (part.type !== "text") return [part];
  const deltas = part.text.split(/(?= )/).map((delta) => ({ type: "text-delta", id: "1", delta }));
  return [{ type: "text-start", id: "1" }, ...deltas, { type: "text-end", id: "1" }];
}

export function openai() {
  return scripted(([first]) => {
    const told = first.role === "system" && first.content.match(/dog is called (\w+)/);
    return [text(told ? `${told[1]}.` : "I don't know.")];
  });
}
