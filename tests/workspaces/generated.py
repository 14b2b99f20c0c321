"""A generated pnpm workspace with a lock file and a history, for tests and the benchmark."""

import base64
import json
import random

# What a commit changes, with weights. They are assumptions, not measurements.
CHANGES = {"source": 30, "source and test": 20, "test": 15, "lock": 15, "docs": 15, "root": 5}


class GeneratedWorkspace:
    def __init__(self, repo, size, libraries, seed=1):
        self.repo = repo
        self.chance = random.Random(seed)
        self.needs = [self._some(number, 3) for number in range(size)]
        self.uses = [self._some(libraries, 2) for _ in range(size)]
        self.library_needs = [self._some(number, 2) for number in range(libraries)]
        self.versions = [0] * libraries
        self.edits = 0
        root = {"name": "root", "private": True, "packageManager": "pnpm@10.0.0"}
        repo.write("package.json", json.dumps(root))
        repo.write("pnpm-workspace.yaml", "packages:\n  - packages/*\n")
        turbo = {"globalDependencies": ["tsconfig.json"], "tasks": {"test": {"dependsOn": ["^test"]}}}
        repo.write("turbo.json", json.dumps(turbo))
        repo.write(".gitignore", ".turbo\nnode_modules\n")
        for number in range(size):
            wanted = {f"@demo/p{need}": "workspace:*" for need in self.needs[number]}
            wanted |= {f"lib{library}": "^1.0.0" for library in self.uses[number]}
            manifest = {"name": f"@demo/p{number}", "scripts": {"test": "true"}, "dependencies": wanted}
            repo.write(f"packages/p{number}/package.json", json.dumps(manifest, indent=2))
            self._write_source(number)
            self._write_test(number)
        self._write_lock()

    def _some(self, below, most):
        return sorted(self.chance.sample(range(below), min(below, self.chance.randint(1, most))))

    def _write_source(self, number):
        imports = "".join(f'import "@demo/p{need}";\n' for need in self.needs[number])
        self.repo.write(
            f"packages/p{number}/src/index.js", f"{imports}export const p{number} = {self.edits};\n"
        )

    def _write_test(self, number):
        text = f'import {{ p{number} }} from "../src/index.js";\nconsole.log({self.edits});\n'
        self.repo.write(f"packages/p{number}/test/index.test.js", text)

    def _write_lock(self):
        def version(library):
            return f"1.0.{self.versions[library]}"

        lines = ["lockfileVersion: '9.0'\n\nimporters:\n\n  .: {}"]
        for number, needs in enumerate(self.needs):
            lines.append(f"\n  packages/p{number}:\n    dependencies:")
            wanted = [(f"'@demo/p{need}'", "workspace:*", f"link:../p{need}") for need in needs]
            wanted += [(f"lib{library}", "^1.0.0", version(library)) for library in self.uses[number]]
            lines += [
                "      {}:\n        specifier: {}\n        version: {}".format(*each) for each in wanted
            ]
        lines.append("\npackages:")
        for library in range(len(self.versions)):
            key = f"lib{library}@{version(library)}"
            checksum = base64.b64encode(random.Random(key).randbytes(64)).decode()
            lines.append(f"\n  {key}:\n    resolution: {{integrity: sha512-{checksum}}}")
        lines.append("\nsnapshots:")
        for library, needs in enumerate(self.library_needs):
            lines.append(
                f"\n  lib{library}@{version(library)}:" + ("\n    dependencies:" if needs else " {}")
            )
            lines += [f"      lib{need}: {version(need)}" for need in needs]
        self.repo.write("pnpm-lock.yaml", "\n".join(lines) + "\n")

    def change(self):
        """Make one change. Returns the names of the packages whose tests it can affect."""
        self.edits += 1
        kind = self.chance.choices(list(CHANGES), list(CHANGES.values()))[0]
        number = self.chance.randrange(len(self.needs))
        affected = set()
        if "source" in kind:
            self._write_source(number)
            affected = _with_users({number}, self.needs)
        if "test" in kind:
            self._write_test(number)
            affected.add(number)
        if kind == "lock":
            library = self.chance.randrange(len(self.versions))
            self.versions[library] += 1
            self._write_lock()
            moved = _with_users({library}, self.library_needs)
            users = {user for user, libraries in enumerate(self.uses) if moved.intersection(libraries)}
            affected = _with_users(users, self.needs)
        if kind == "docs":
            self.repo.write("docs/guide.md", f"Edit {self.edits}\n")
        if kind == "root":
            self.repo.write("tsconfig.json", json.dumps({"edit": self.edits}))
            affected = set(range(len(self.needs)))
        return {f"@demo/p{number}" for number in affected}


def _with_users(changed, needs):
    """Everything needs only what has a lower number, so one pass finds all users."""
    found = set(changed)
    for number, needed in enumerate(needs):
        if found.intersection(needed):
            found.add(number)
    return found
