from gkgate.cli.commands.graph._drawing import drawing_command
from gkgate.report.diagram.mermaid import to_mermaid

command = drawing_command("mermaid", "Print a graph as a Mermaid flowchart.", to_mermaid, "mermaid")
