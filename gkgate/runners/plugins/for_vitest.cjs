// The plug-in for vitest. It is no reporter, since naming one would replace the user's. It wraps two methods
// of the Vitest class, and does nothing in a version where it cannot find them.
"use strict";
const { existsSync, readdirSync, realpathSync } = require("fs");
const { dirname, join } = require("path");
const { pathToFileURL } = require("url");
const { startRecording } = require("./event_recorder.cjs");

function causeOf(task) {
  const [error] = (task.result && task.result.errors) || [];
  return error ? `${error.name || "Error"}: ${error.message}` : "";
}

function outcomeOf(test) {
  const state = test.result ? test.result.state : test.mode;
  if (state === "fail") return "failed";
  if (state === "pass") return test.fails ? "skipped" : "passed";
  return state === "skip" || state === "todo" ? "skipped" : null;
}

function recordTasks(recorder, path, tasks, titles, insideSkip) {
  for (const task of tasks) {
    const names = [...titles, task.name];
    const place = { path, name: names.join(" > "), line: task.location ? task.location.line : 0 };
    if (task.tasks) {
      if (causeOf(task)) recorder.case({ ...place, outcome: "failed", message: causeOf(task) });
      recordTasks(recorder, path, task.tasks, names, insideSkip || outcomeOf(task) === "skipped");
      continue;
    }
    const outcome = outcomeOf(task) || (insideSkip ? "skipped" : null);
    if (outcome === "failed") recorder.case({ ...place, outcome, message: causeOf(task) });
    else if (outcome) recorder.case({ ...place, outcome, message: (task.result && task.result.note) || "" });
    else recorder.unrun(path, place.name);
  }
}

function recordFile(recorder, file) {
  const path = file.filepath;
  if (causeOf(file)) {
    recorder.case({ path, outcome: "failed", message: causeOf(file), broken: file.tasks.length === 0 });
  } else if (!outcomeOf(file) && file.tasks.length === 0) {
    recorder.unrun(path, "");
  }
  recordTasks(recorder, path, file.tasks, file.projectName ? [file.projectName] : [], false);
}

function configure(vitest, request) {
  for (const { config } of [vitest, ...vitest.projects]) {
    config.includeTaskLocation = true;
    if (request.keepGoing) config.bail = 0;
  }
  if (request.selecting) {
    vitest.config.passWithNoTests = true;
    vitest.config.coverage.thresholds = undefined; // a part of the tests cannot meet the bar for all
  }
}

function wrap(prototype, leavesWithoutFiles) {
  const { start, runFiles } = prototype;
  const recorders = new WeakMap();
  const withFiles = new WeakSet();

  prototype.start = async function (...args) {
    const recorder = startRecording("vitest");
    if (!recorder) return start.apply(this, args);
    recorders.set(this, recorder);
    configure(this, recorder.request);
    // Vitest 1 leaves at once where it finds no test file.
    process.once("exit", () => recorder.close(!withFiles.has(this) && leavesWithoutFiles));
    let finished = false;
    try {
      const result = await start.apply(this, args);
      finished = true;
      return result;
    } catch (error) {
      finished = error.code === "VITEST_FILES_NOT_FOUND";
      throw error;
    } finally {
      for (const file of this.state.getFiles()) recordFile(recorder, file);
      recorder.close(finished);
    }
  };

  prototype.runFiles = function (specifications, ...rest) {
    const recorder = recorders.get(this);
    withFiles.add(this);
    const wanted = (specification) => recorder.request.wants(specification.moduleId || specification[1]);
    return runFiles.call(this, recorder ? specifications.filter(wanted) : specifications, ...rest);
  };
}

function isVitest(prototype) {
  return Boolean(prototype && prototype.start && prototype.runFiles && prototype.constructor.name === "Vitest");
}

// Vitest 1 and 2 do not export the class. Its constructor, which runs next, gives it away by setting `mode`.
function wrapWhenConstructed() {
  Object.defineProperty(Object.prototype, "mode", {
    configurable: true,
    set(value) {
      Object.defineProperty(this, "mode", { value, writable: true, enumerable: true, configurable: true });
      if (!isVitest(Object.getPrototypeOf(this))) return;
      delete Object.prototype.mode;
      wrap(Object.getPrototypeOf(this), true);
    },
  });
}

function wrapClassIn(chunk) {
  const functions = Object.values(chunk).filter((exported) => typeof exported === "function");
  const found = functions.find((exported) => isVitest(exported.prototype));
  if (found) wrap(found.prototype, false);
  else if (functions.some((exported) => exported.name === "createVitest")) wrapWhenConstructed();
}

// The class is exported only by an inner file. The command line imports that later, so this is in time.
function watch(script) {
  if (!existsSync(script)) return;
  const home = dirname(realpathSync(script)).replace(/[/]dist$/, "");
  for (const folder of [join(home, "dist/chunks"), join(home, "dist/vendor")].filter(existsSync)) {
    for (const name of readdirSync(folder).filter((name) => /^cli-api.*\.js$/.test(name))) {
      import(pathToFileURL(join(folder, name))).then(wrapClassIn, () => {});
    }
  }
}

module.exports = { watch };
//# sourceURL=gk:for_vitest
