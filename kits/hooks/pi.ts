function subagentOf(context: any) {
  const start = context.sessionManager
    .getEntries()
    .find((entry: any) => entry.type === "session_init");
  return start && { agent_type: start.agent, agent_prompt: start.task };
}

export default function (pi: any) {
  pi.on("before_agent_start", async (event: any, context: any) => {
    if (subagentOf(context)) return;
    const session_id = context.sessionManager.getSessionId();
    await askGk("UserPromptSubmit", context.cwd, { session_id });
    const lines = await openingLines(session_id, context.cwd);
    if (lines) return { systemPrompt: [...event.systemPrompt, lines] };
  });
  pi.on("session_compact", () => openings.clear());
  pi.on("tool_call", async (event: any, context: any) => {
    const call = {
      tool_name: event.toolName,
      tool_input: event.input,
      can_ask: context.hasUI,
    };
    const answer = await askGk("PreToolUse", context.cwd, {
      ...call,
      ...subagentOf(context),
    });
    if (answer.refusal) return { block: true, reason: answer.refusal };
    const question = answer.hookSpecificOutput?.permissionDecisionReason;
    if (
      question &&
      !(await context.ui.confirm(question, event.input.command))
    ) {
      return {
        block: true,
        reason: "gk: the user did not confirm this answer.",
      };
    }
  });
  pi.on("tool_result", async (event: any, context: any) => {
    const call = { tool_name: event.toolName, tool_input: event.input };
    if (!event.isError) await askGk("PostToolUse", context.cwd, call);
  });
  pi.on("session_stop", async (_event: any, context: any) => {
    const answer = await askGk("Stop", context.cwd, {
      session_id: context.sessionManager.getSessionId(),
    });
    if (answer.reason)
      return { continue: true, additionalContext: answer.reason };
    if (!answer.systemMessage) return;
    if (context.hasUI) context.ui.notify(answer.systemMessage, "warning");
    else console.error(answer.systemMessage);
  });
}
