// Written by `gk kit install`. It only passes tool calls to `gk kit hook`, which decides.
import { execFile } from "node:child_process";

type Agent = { agent_type?: string; agent_prompt?: string };

/** Why the call is refused, or "". A gk that is missing or fails refuses nothing. */
function askGk(event: string, tool: string, input: unknown, cwd: string, agent?: Agent): Promise<string> {
  return new Promise((resolve) => {
    const child = execFile("gk", ["kit", "hook"], { timeout: 20_000 }, (error, _stdout, stderr) =>
      resolve(error?.code === 2 ? stderr.trim() : ""),
    );
    const call = { hook_event_name: event, tool_name: tool, tool_input: input, cwd, ...agent };
    child.stdin?.on("error", () => {}).end(JSON.stringify(call));
  });
}
