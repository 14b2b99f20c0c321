// Written by `gk kit install`. It only passes events to `gk kit hook`, which decides.
import { execFile } from "node:child_process";

type Answer = {
  refusal?: string;
  reason?: string; // why the agent is to go on
  systemMessage?: string; // for the user
  hookSpecificOutput?: {
    additionalContext?: string;
    permissionDecisionReason?: string;
  };
};

/** A gk that is missing or fails has no opinion. */
function askGk(event: string, cwd: string, fields: object): Promise<Answer> {
  return new Promise((resolve) => {
    const child = execFile(
      "gk",
      ["kit", "hook"],
      { timeout: 20_000 },
      (error, stdout, stderr) => {
        try {
          resolve(
            error?.code === 2 ? { refusal: stderr.trim() } : JSON.parse(stdout),
          );
        } catch {
          resolve({});
        }
      },
    );
    child.stdin
      ?.on("error", () => {})
      .end(JSON.stringify({ hook_event_name: event, cwd, ...fields }));
  });
}

// By session. The lines stay the same until compaction, so that the model's prompt cache holds.
const openings = new Map<string, string>();

async function openingLines(session_id: string, cwd: string): Promise<string> {
  if (!openings.has(session_id)) {
    const answer = await askGk("SessionStart", cwd, { session_id });
    openings.set(
      session_id,
      answer.hookSpecificOutput?.additionalContext ?? "",
    );
  }
  return openings.get(session_id) ?? "";
}
