export default function (pi: any) {
  pi.on("tool_call", async (event: any, context: any) => {
    const start = context.sessionManager.getEntries().find((entry: any) => entry.type === "session_init");
    const agent = { agent_type: start?.agent, agent_prompt: start?.task };
    const reason = await askGk("PreToolUse", event.toolName, event.input, context.cwd, agent);
    if (reason) return { block: true, reason };
  });
  pi.on("tool_result", async (event: any, context: any) => {
    if (!event.isError) await askGk("PostToolUse", event.toolName, event.input, context.cwd);
  });
}
