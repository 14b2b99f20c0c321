# What a change to gkgate itself must show.
metadata:
  name: gkgate
evidence:
  required_keys: [lint, tests]
  criteria:
    lint:
      description: ruff, strict mypy and the import rules find nothing.
      command: scripts/lint.sh
      paths: ["!/docs"]
      when: changed
    tests:
      description: The default tier passes, and so do the base's tests. It checks the docs too.
      command: scripts/test.sh
      when: changed
