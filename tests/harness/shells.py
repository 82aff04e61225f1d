"""Types into a real interactive shell that has lbrtrace's completion. The guest runs it as a script."""
import json
import os
import pty
import re
import select
import sys
from pathlib import Path

COMPLETION = Path(__file__).resolve().parents[2] / "share/completion"
# Ctrl-T prints the line between marks, and clears it.
SETUP = {
    "bash": (".bashrc", ["bash", "--noprofile", "-i"], f"""
        source /usr/share/bash-completion/bash_completion
        source {COMPLETION}/lbrtrace.bash
        show() {{ printf '<<%s>>\\n' "$READLINE_LINE"; READLINE_LINE=; }}
        bind -x '"\\C-t": show'
        echo '<<ready>>'
    """),
    "zsh": (".zshrc", ["zsh", "-d", "-i"], f"""
        fpath=({COMPLETION} $fpath)
        autoload compinit && compinit -C
        show() {{ print -r -- "<<$BUFFER>>"; BUFFER=; }}
        zle -N show && bindkey -e '^T' show
        echo '<<ready>>'
    """),
}


class Shell:
    """Starts in `home`, where zsh also keeps the index of completions that makes its next start quick."""

    def __init__(self, name, home, program_folder=""):
        startup, command, script = SETUP[name]
        (Path(home) / startup).write_text(script)
        self._pid, self._terminal = pty.fork()
        if not self._pid:
            os.chdir(home)
            path = f"{program_folder}:{os.environ['PATH']}".lstrip(":")
            os.execvpe(command[0], command, {"HOME": str(home), "PATH": path, "TERM": "xterm", "COLUMNS": "200",
                                             "LINES": "200", "HISTFILE": "/dev/null"})
        self._await_mark()

    def type(self, keys):
        """The command line after those keys. `screen` is then all that the shell has printed."""
        os.write(self._terminal, keys.encode() + b"\x14")
        return self._await_mark()

    def close(self):
        os.close(self._terminal)
        os.waitpid(self._pid, 0)

    def _await_mark(self):
        self.screen = ""
        while not (mark := re.search(r"<<(.*)>>\r*\n", self.screen)):
            assert select.select([self._terminal], [], [], 60)[0], self.screen
            self.screen += os.read(self._terminal, 65536).decode(errors="replace")
        return mark[1]


if __name__ == "__main__":
    shell = Shell(sys.argv[1], sys.argv[2])
    print(json.dumps([shell.type(line + "\t") for line in sys.argv[3:]]))
    shell.close()
