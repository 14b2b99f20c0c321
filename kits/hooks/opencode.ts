export const Gk = async ({ directory }: { directory: string }) => {
  const agents = new Map<string, Agent>(); // by session
  return {
    "chat.message": async (input: any, output: any) => {
      const prompt = output.parts.map((part: any) => part.text ?? "").join("\n");
      agents.set(input.sessionID, { agent_type: output.message.agent, agent_prompt: prompt });
    },
    "tool.execute.before": async (input: any, output: any) => {
      const reason = await askGk("PreToolUse", input.tool, output.args, directory, agents.get(input.sessionID));
      if (reason) throw new Error(reason);
    },
    "tool.execute.after": async (input: any) => {
      await askGk("PostToolUse", input.tool, input.args, directory);
    },
  };
};
