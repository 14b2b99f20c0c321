// Writes the event file of one run, in the format that gkgate/runners/event_files.py describes.
"use strict";
const { closeSync, openSync, readFileSync, realpathSync, writeSync } = require("fs");
const { join } = require("path");
const { stringify } = JSON;

const MESSAGE_LIMIT = 2000; // gk shortens it again, once paths and colours are out

class Request {
  constructor(folder) {
    const fields = JSON.parse(readFileSync(join(folder, "request.json"), "utf8"));
    this.folder = folder;
    this.selecting = fields.only_files !== null;
    this.keepGoing = fields.keep_going;
    this.onlyFiles = new Set(fields.only_files);
  }

  wants(path) {
    if (!this.selecting) return true;
    try {
      return this.onlyFiles.has(realpathSync(path));
    } catch {
      return false;
    }
  }
}

class Recorder {
  constructor(request, runner, selects) {
    this.request = request;
    this.timesSeen = new Map();
    this.file = openSync(join(request.folder, `${Date.now()}-${process.pid}-${process.hrtime.bigint()}.jsonl`), "a");
    this.write("start", runner, selects);
  }

  write(...event) {
    if (this.file !== null) writeSync(this.file, stringify(event) + "\n");
  }

  // Tests may share a title. The later ones get a number, so that the loss of one is seen.
  numbered(path, name) {
    const key = `${path}\0${name}`;
    const count = (this.timesSeen.get(key) || 0) + 1;
    this.timesSeen.set(key, count);
    return count > 1 && name ? `${name} #${count}` : name;
  }

  case({ path, name = "", line = 0, outcome, message = "", broken = false }) {
    const cause = String(message).split(/\n\s+at /)[0].slice(0, MESSAGE_LIMIT);
    this.write("case", path, this.numbered(path, name), line, outcome, cause, broken, "", 0);
  }

  unrun(path, name) {
    this.write("unrun", path, this.numbered(path, name));
  }

  close(finished) {
    if (this.file === null) return;
    if (finished) this.write("end");
    closeSync(this.file);
    this.file = null;
    if (this.claimed) process.env.GK_RUNNERS = this.request.folder; // for the next run of this process
  }
}

// Null if nobody asks, which is so inside another run, or if a sandbox keeps the folder out of reach.
function startRecording(runner, selects = true) {
  if (!process.env.GK_RUNNERS) return null;
  try {
    const recorder = new Recorder(new Request(process.env.GK_RUNNERS), runner, selects);
    recorder.claimed = true;
    delete process.env.GK_RUNNERS; // runs inside a test must not answer
    return recorder;
  } catch {
    return null;
  }
}

module.exports = { Recorder, Request, startRecording };
//# sourceURL=gk:recorder
