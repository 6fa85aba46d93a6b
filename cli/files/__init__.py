"""The one place where commands read files and write records.

with RecordFile(path, columns={"player", "at"}) as file, Output() as output:
    for line, fields in file:
        try:
            output.write(work(fields))
        except RecordError as error:
            file.reject(line, error)
file.finish()
"""

from evenmatch.cli.files.lines import FileError
from evenmatch.cli.files.output import Output, warn
from evenmatch.cli.files.record_file import RecordFile
from evenmatch.cli.files.tables import column_name

__all__ = ["FileError", "Output", "RecordFile", "column_name", "warn"]
