"""What a command printed, as text and as lbrtrace's JSON records."""
import json
from dataclasses import dataclass
from functools import cached_property


@dataclass(repr=False)
class Result:
    status: int
    stdout: str
    stderr: str

    @classmethod
    def from_bytes(cls, status, stdout, stderr):
        """Decodes strictly: lbrtrace must never print invalid UTF-8."""
        return cls(status, stdout.decode(), stderr.decode())

    def __repr__(self):
        return f"status {self.status}\n--- stdout\n{self.stdout[:4000]}\n--- stderr\n{self.stderr[-4000:]}"

    def expect(self, status):
        """Checks the exit status, unless `status` is None."""
        assert status in (None, self.status), f"expected status {status}, got {self!r}"
        return self

    @cached_property
    def records(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    def of_type(self, kind):
        return [record for record in self.records if record["type"] == kind]

    @property
    def events(self):
        return self.of_type("event")

    def events_of(self, probe):
        return [event for event in self.events if event["probe"] == probe]

    @property
    def summary(self):
        assert self.of_type("summary") == self.records[-1:] != [], f"one summary must come last: {self!r}"
        return self.records[-1]

    def notices(self, word=""):
        """The lines that lbrtrace began on standard error and that hold `word`, bar the one that says it is tracing."""
        return [line for line in self.stderr.splitlines()
                if line.startswith("lbrtrace: ") and not line.startswith("lbrtrace: tracing") and word in line]
