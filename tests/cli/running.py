"""Run a command line in this process, as the installed command would."""

import json
from dataclasses import dataclass

from click.testing import CliRunner

from reconciler.cli.main import run


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def invoke(project, *arguments, stdin="", **environment):
    with CliRunner().isolation(stdin, project.environment(**environment)) as (out, err, _):
        code = run([str(argument) for argument in arguments])
        return Outcome(code, out.getvalue().decode(), err.getvalue().decode())
