from gkgate.cli.commands.graph._drawing import drawing_command
from gkgate.report.diagram.text import to_text

command = drawing_command("ascii", "Draw a graph in the terminal.", to_text, "ascii")
