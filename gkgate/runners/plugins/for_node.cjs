// The plug-in for node:test. The main process records the results. Each test file runs in a child, which
// only records whether it reached its end: the main process counts a child that exits with 0 as a pass.
"use strict";
const { resolve } = require("path");
const { fileURLToPath } = require("url");
const { Recorder, Request, startRecording } = require("./event_recorder.cjs");

const RUNNER = "node --test";

function onEnd(stream, callback) {
  stream.on("test:plan", ({ nesting }) => {
    if (nesting === 0) callback();
  });
}

function inChild(folder) {
  const request = new Request(folder);
  if (!request.wants(process.argv[1])) process.exit(0);
  let recorder = null;
  return (stream) => {
    if (recorder) return; // a run inside a test
    recorder = new Recorder(request, RUNNER, true);
    onEnd(stream, () => recorder.close(true));
  };
}

function pathOf({ file }) {
  if (!file) return "";
  return file.startsWith("file:") ? fileURLToPath(file) : resolve(file);
}

function causeOf(error) {
  const cause = (error && error.cause) || error;
  return (cause && cause.message) || (typeof cause === "string" ? cause : "");
}

// The line of a crash report that names the error.
function crashOf(stderr) {
  const found = /^\w*Error\b.*/m.exec(stderr || "");
  return found ? found[0] : "";
}

function watch(stream) {
  const flags = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
  const spawnsChildren = process.execArgv.includes("--test") && !/test-isolation[= ]none/.test(flags);
  const recorder = startRecording(RUNNER, spawnsChildren);
  if (!recorder) return;
  if (spawnsChildren) process.env.GK_RUNNERS_PARENT = recorder.request.folder;
  const titles = [];
  const stderrOf = new Map();

  function record(test, failed) {
    const path = pathOf(test);
    const { error, type } = test.details || {};
    const skip = test.skip ?? test.todo ?? false;
    const ownFailure = failed && !(error && error.failureType === "subtestsFailed");
    if (test.nesting === 0 && resolve(test.name) === path) {
      if (!recorder.request.wants(path) && spawnsChildren) return;
      if (!failed) return recorder.case({ path, outcome: "passed" });
      const message = crashOf(stderrOf.get(path)) || causeOf(error);
      return recorder.case({ path, outcome: "failed", message, broken: true });
    }
    if (type === "suite" && !ownFailure && skip === false) return;
    const place = { path, name: [...titles.slice(0, test.nesting), test.name].join(" > "), line: test.line };
    if (skip !== false || test.expectFailure) {
      const outcome = skip === false && failed ? "failed" : "skipped";
      return recorder.case({ ...place, outcome, message: typeof skip === "string" ? skip : "" });
    }
    recorder.case({ ...place, outcome: failed ? "failed" : "passed", message: causeOf(error) });
  }

  stream.on("test:start", ({ nesting, name }) => (titles[nesting] = name));
  stream.on("test:stderr", (event) => {
    const path = pathOf(event);
    stderrOf.set(path, ((stderrOf.get(path) || "") + event.message).slice(-8000));
  });
  stream.on("test:pass", (test) => record(test, false));
  stream.on("test:fail", (test) => record(test, true));
  onEnd(stream, () => {
    delete process.env.GK_RUNNERS_PARENT;
    recorder.close(true);
  });
}

module.exports = { inChild, watch };
//# sourceURL=gk:for_node
