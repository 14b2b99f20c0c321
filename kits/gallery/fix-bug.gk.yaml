apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: fix-bug
  description: Reproduce a bug with a failing test, fix it, and review the fix
  version: 1
parameters:
  bug:
    description: What goes wrong, and what should happen instead
    required: true
recommendations:
  agents: [code-reviewer, qa-engineer, software-engineer]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: fix-bug
    task: "Fix this bug: {{bug}}"
  topology: custom

  nodes:
    reproduce:
      agent: qa-engineer
      model: sonnet
      objective: >-
        Reproduce the bug. Add one test of the right behaviour beside the project's
        other tests, run it, and see it fail for that reason. Change no other code. Reply with the
        test's name, the command and how it failed. If you cannot make it fail, report a failure.
      constraints: {must_write: true}

    fails:  # the new test must fail before the fix
      run: gk run commands --must-fail
      depend_on: [reproduce]
      routes: {failed: reproduce}

    fix:
      agent: software-engineer
      model: sonnet
      depend_on: [reproduce, fails]
      objective: >-
        Mend the cause of the bug with the smallest change. You are done when the new
        test passes, and every other test still does. Never weaken, skip or delete a test.
      constraints: {must_write: true}

    commands:  # so that no model reviews code that fails them
      run: gk run commands
      depend_on: [fix]
      routes: {failed: rework}

    review:
      agent: code-reviewer
      model: opus
      depend_on: [reproduce, commands]
      objective: >-
        Review the fix. Check that the new test shows the bug, that the fix mends its cause,
        and that no test was weakened.
      constraints: {no_write: true}
      evidence: [review]
      results:
        approved: nothing must be fixed before merging
        rejected: something must be; give each finding its file, line and fix
        completed: the same as approved
      routes: {rejected: rework}

    rework:
      agent: software-engineer
      model: sonnet
      objective: >-
        The work in this checkout was not accepted. Mend the cause of each finding or failure
        below. If one is mistaken, say why. Never weaken, skip or delete a test to get a pass.
      routes: {default: commands}

  limits:
    max_steps: 6  # three rounds of rework

  evidence:
    required_keys: [review]
    freshness: strict
