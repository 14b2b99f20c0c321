apiVersion: graphkit.dev/v1
kind: GraphTemplate
metadata:
  name: dream
  description: Propose improvements to project memory as a patch for a person to apply
  version: 1
parameters:
  focus:
    description: A topic to keep to; empty for all
    default: ""
  since:
    description: Leave out runs before this date; empty for all
    default: ""
recommendations:
  agents: [code-reviewer, memory-curator, software-architect]

graph:
  apiVersion: graphkit.dev/v2
  kind: Graph
  metadata:
    name: dream
  topology: diamond

  nodes:
    harvest:
      agent: memory-curator
      model: sonnet
      objective: >-
        Read .graphkit/memory and the runs in .graphkit/runs, and change neither. Keep to the
        topic "{{focus}}" and to runs since "{{since}}", where those are not empty. Gather notes
        that repeat or contradict each other, and lessons that no note holds, with their ids. Hand
        them on together, as one item.
      constraints: {no_write: true}
      evidence: [dream-harvest]

    dream:
      agent: software-architect
      model: opus
      depend_on: [harvest]
      objective: >-
        Propose the few changes to memory that the harvest supports. Write proposal.md, with a
        reason and a source for each, and diff.patch, which `git apply` must accept, in a new
        folder .graphkit/inbox/<UTC time as YYYYMMDD-HHMMSS>-dream. The patch only adds notes, so
        that it merges with any branch: a note lists those that it replaces under `supersedes`
        (see `gk schema memory`). Write nowhere else, and do not apply the patch.
      evidence: [dream-proposal]

    challenge:
      agent: code-reviewer
      model: opus
      depend_on: [dream]
      objective: >-
        Check each proposed change against its sources, and the patch with `git apply --check`.
        Say which changes a person should accept and which would lose a true fact. Do not apply
        the patch.
      constraints: {no_write: true}
      evidence: [dream-verdict]

  evidence:
    required_keys: [dream-proposal, dream-verdict]
    freshness: strict
    report_keys: [dream-harvest]  # made before the last edit, so they may be stale
