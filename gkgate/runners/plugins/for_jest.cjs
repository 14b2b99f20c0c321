// The plug-in for jest. It is no reporter, since naming one would replace the user's. It wraps the function
// that starts a run, and the one that takes each file's result before reporters and processors see it.
"use strict";
const { startRecording } = require("./event_recorder.cjs");

const OUTCOMES = { passed: "passed", failed: "failed" }; // the rest are kinds of skip
const wrapped = new WeakMap();
let recorder = null;
let depth = 0;

function recordFile(file) {
  const path = file.testFilePath;
  for (const test of file.testResults) {
    const expectedFailure = test.failing && test.status === "passed";
    recorder.case({
      path,
      name: [...test.ancestorTitles, test.title].join(" > "),
      line: test.location ? test.location.line : 0,
      outcome: expectedFailure ? "skipped" : OUTCOMES[test.status] || "skipped",
      message: test.status === "failed" ? test.failureMessages[0] : "",
    });
  }
  if (file.testExecError) {
    const message = file.testExecError.message || file.failureMessage;
    recorder.case({ path, outcome: "failed", message, broken: file.testResults.length === 0 });
  }
}

function optionsFor(argv, request) {
  const options = { ...argv, testLocationInResults: true };
  if (request.keepGoing) options.bail = 0;
  if (request.selecting) {
    options.passWithNoTests = true;
    options.coverageThreshold = "{}"; // a part of the tests cannot meet the bar for all
  }
  return options;
}

function wrapCore(core) {
  const search = core.SearchSource && core.SearchSource.prototype;
  if (!core.runCLI || !search || !search.getTestPaths) return {};
  const { getTestPaths } = search;
  search.getTestPaths = async function (...args) {
    const found = await getTestPaths.apply(this, args);
    if (depth !== 1) return found;
    return { ...found, tests: found.tests.filter((test) => recorder.request.wants(test.path)) };
  };

  async function runCLI(argv, ...rest) {
    if (depth === 0) {
      const runsTests = !(argv.listTests || argv.showConfig || argv.clearCache);
      recorder = runsTests ? startRecording("jest") : null;
      if (!recorder) return core.runCLI(argv, ...rest);
      argv = optionsFor(argv, recorder.request);
    }
    let finished = false;
    depth += 1;
    try {
      const run = await core.runCLI(argv, ...rest);
      finished = !run.results.wasInterrupted;
      return run;
    } finally {
      depth -= 1;
      if (depth === 0) recorder.close(finished);
    }
  }
  return { runCLI };
}

function wrapTestResult(testResult) {
  function addResult(all, file) {
    if (depth === 1) recordFile(file);
    return testResult.addResult(all, file);
  }
  return { addResult };
}

// Returns the module with some exports replaced. Jest's own exports are read-only, so this is a copy.
function watch(request, loaded) {
  if (!wrapped.has(loaded)) {
    const replaced = request === "@jest/core" ? wrapCore(loaded) : wrapTestResult(loaded);
    const properties = Object.getOwnPropertyDescriptors(loaded);
    wrapped.set(loaded, Object.defineProperties({}, { ...properties, ...Object.getOwnPropertyDescriptors(replaced) }));
  }
  return wrapped.get(loaded);
}

module.exports = { watch };
//# sourceURL=gk:for_jest
