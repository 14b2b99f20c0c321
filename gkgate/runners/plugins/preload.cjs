// Node loads this into every process of the command, through NODE_OPTIONS. It waits for a runner to show up.
// Each file here ends with a sourceURL that is no file's, which keeps it out of the project's coverage.
"use strict";

function watchForNodeTest(onStream) {
  // node:test has no public way to add a reporter without replacing the user's, so find its event stream.
  const EventEmitter = require("events");
  const init = EventEmitter.init;
  EventEmitter.init = function (...args) {
    const result = init.apply(this, args);
    if (this.constructor && this.constructor.name === "TestsStream") onStream(this);
    return result;
  };
}

function watchForJest() {
  const Module = require("module");
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request !== "@jest/core" && request !== "@jest/test-result") return loaded;
    return require("./for_jest.cjs").watch(request, loaded);
  };
}

function main() {
  const parentFolder = process.env.GK_RUNNERS_PARENT;
  delete process.env.GK_RUNNERS_PARENT;
  if (!parentFolder && !process.env.GK_RUNNERS) return;
  if (parseInt(process.versions.node, 10) < 16 || !require("worker_threads").isMainThread) return;

  if (parentFolder) {
    if (process.env.NODE_TEST_CONTEXT) watchForNodeTest(require("./for_node.cjs").inChild(parentFolder));
    return;
  }
  watchForNodeTest((stream) => require("./for_node.cjs").watch(stream));
  watchForJest();
  if (/[/]vitest(\.mjs|[/]dist[/]cli(-wrapper)?\.js)?$/.test(process.argv[1] || "")) {
    require("./for_vitest.cjs").watch(process.argv[1]);
  }
}

main();
//# sourceURL=gk:preload
