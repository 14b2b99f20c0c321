export const Gk = async ({
  client,
  directory,
}: {
  client: any;
  directory: string;
}) => {
  const agents = new Map<
    string,
    { agent_type: string; agent_prompt: string }
  >(); // by session
  const mainSessions = new Set<string>();

  // OpenCode cannot hold a stop, so the agent is prompted again. `opencode run` has ended by then.
  async function atStop(session_id: string) {
    const path = { id: session_id };
    const last = (
      await client.session.messages({ path, query: { limit: 1 } })
    ).data?.at(-1)?.info;
    if (last?.role !== "assistant" || last.error || last.finish !== "stop")
      return; // it was interrupted
    const answer = await askGk("Stop", directory, { session_id });
    if (answer.reason) {
      const model = { providerID: last.providerID, modelID: last.modelID };
      const parts = [{ type: "text", text: answer.reason }];
      await client.session.promptAsync({
        path,
        body: { agent: last.agent, model, parts },
      });
    } else if (answer.systemMessage) {
      await client.tui.showToast({
        body: { message: answer.systemMessage, variant: "warning" },
      });
    }
  }

  return {
    "chat.message": async (input: any, output: any) => {
      const prompt = output.parts
        .map((part: any) => part.text ?? "")
        .join("\n");
      agents.set(input.sessionID, {
        agent_type: output.message.agent,
        agent_prompt: prompt,
      });
      const session = await client.session.get({
        path: { id: input.sessionID },
      });
      if (session.data?.parentID) return;
      mainSessions.add(input.sessionID);
      await askGk("UserPromptSubmit", directory, {
        session_id: input.sessionID,
      });
    },
    "experimental.chat.system.transform": async (input: any, output: any) => {
      const lines =
        mainSessions.has(input.sessionID) &&
        (await openingLines(input.sessionID, directory));
      if (lines) output.system.push(lines);
    },
    "tool.execute.before": async (input: any, output: any) => {
      const call = {
        tool_name: input.tool,
        tool_input: output.args,
        ...agents.get(input.sessionID),
      };
      const { refusal } = await askGk("PreToolUse", directory, call);
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async (input: any) => {
      await askGk("PostToolUse", directory, {
        tool_name: input.tool,
        tool_input: input.args,
      });
    },
    event: async ({ event }: any) => {
      const session = event.properties?.sessionID;
      if (event.type === "session.compacted") openings.delete(session);
      if (event.type === "session.idle" && mainSessions.has(session))
        await atStop(session).catch(() => {});
    },
  };
};
