"""A generated pnpm workspace with a lock file and a history, for tests and the benchmark."""

import base64
import json
import random

# The 100 first-parent commits of changesets/changesets up to 5322174b, by the files that they change.
# For each commit of a kind, the number of packages that it edits.
CHANGES = {
    "source": [1] * 20 + [20],
    "source and test": [1] * 20 + [2, 2, 3, 3, 7],
    "test": [1, 1],
    "release": [1, 2, 5, 7, 16, 16, 17, 20, 20],
    "readme": [1] * 8 + [2],
    "lock": [1] * 8 + [5],
    "docs": [0] * 11,
    "root manifest": [0] * 5,
    "root settings": [0] * 7,
    "lint settings": [0] * 2,
}
# What a user would write in `paths`, knowing that no test reads these.
EXCLUSIONS = ("!*.md", "!/.eslintrc.json")


class GeneratedWorkspace:
    def __init__(self, repo, size, libraries, seed=1, root_uses_last=False):
        self.repo = repo
        self.chance = random.Random(seed)
        self.needs = [self._some(number, 3) for number in range(size)]
        self.uses = [self._some(libraries, 2) for _ in range(size)]
        self.library_needs = [self._some(number, 2) for number in range(libraries)]
        self.versions = [0] * libraries
        self.edits = 0
        self.pending = []
        # As in many real workspaces, the root may use a package of its own as a tool.
        self.root_tools = {f"@demo/p{size - 1}": "workspace:*"} if root_uses_last else {}
        self._write_root_manifest()
        repo.write("pnpm-workspace.yaml", "packages:\n  - packages/*\n")
        turbo = {"globalDependencies": ["tsconfig.json"], "tasks": {"test": {"dependsOn": ["^test"]}}}
        repo.write("turbo.json", json.dumps(turbo))
        repo.write(".gitignore", ".turbo\nnode_modules\n")
        for number in range(size):
            self._write_manifest(number)
            self._write_source(number)
            self._write_test(number)
        self._write_lock()

    def _some(self, below, most):
        return sorted(self.chance.sample(range(below), min(below, self.chance.randint(1, most))))

    def _write_root_manifest(self):
        root = {"name": "root", "private": True, "packageManager": f"pnpm@10.0.{self.edits}"}
        self.repo.write("package.json", json.dumps(root | {"devDependencies": self.root_tools}))

    def _write_manifest(self, number):
        wanted = {f"@demo/p{need}": "workspace:*" for need in self.needs[number]}
        wanted |= {f"lib{library}": "^1.0.0" for library in self.uses[number]}
        manifest = {"name": f"@demo/p{number}", "version": f"1.0.{self.edits}", "scripts": {"test": "true"}}
        manifest["dependencies"] = wanted
        self.repo.write(f"packages/p{number}/package.json", json.dumps(manifest, indent=2))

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
        if not self.pending:
            self.pending = [(kind, count) for kind, counts in CHANGES.items() for count in counts]
            self.chance.shuffle(self.pending)
        kind, count = self.pending.pop()
        numbers = set(self.chance.sample(range(len(self.needs)), count))
        if numbers:
            affected = self._change_packages(kind, numbers)
        else:
            affected = self._change_root(kind)
        return {f"@demo/p{number}" for number in affected}

    def _change_packages(self, kind, numbers):
        if kind == "lock":
            return self._update_libraries(
                {self.chance.choice(self.uses[number]) for number in sorted(numbers)}
            )
        for number in numbers:
            if "source" in kind:
                self._write_source(number)
            if "test" in kind:
                self._write_test(number)
            if kind == "release":
                self._write_manifest(number)
                self.repo.write(f"packages/p{number}/CHANGELOG.md", f"## 1.0.{self.edits}\n")
            if kind == "readme":
                self.repo.write(f"packages/p{number}/README.md", f"Edit {self.edits}\n")
        if kind == "readme":
            return set()
        if kind == "test":
            return numbers
        return _with_users(numbers, self.needs)

    def _update_libraries(self, libraries):
        for library in libraries:
            self.versions[library] += 1
        self._write_lock()
        moved = _with_users(libraries, self.library_needs)
        users = {user for user, used in enumerate(self.uses) if moved.intersection(used)}
        return _with_users(users, self.needs)

    def _change_root(self, kind):
        if kind == "root manifest":
            self._write_root_manifest()
        else:
            files = {
                "docs": "docs/guide.md",
                "lint settings": ".eslintrc.json",
                "root settings": "tsconfig.json",
            }
            self.repo.write(files[kind], json.dumps({"edit": self.edits}))
        return range(len(self.needs)) if kind.startswith("root") else ()


def _with_users(changed, needs):
    """Everything needs only what has a lower number, so one pass finds all users."""
    found = set(changed)
    for number, needed in enumerate(needs):
        if found.intersection(needed):
            found.add(number)
    return found
