"""A script that saves a workbook's visible sheets as tables: `workbook_process.py WORKBOOK FOLDER MAX_BYTES`.

The script runs in a separate process, because python-calamine aborts when memory runs out and cannot be interrupted. It
imports nothing from Backtalk, so that it starts quickly.
"""

import csv
import json
import sys
from datetime import date, time
from pathlib import Path
from typing import Any

TOO_LARGE = 3
"""The exit status if the tables exceed MAX_BYTES."""
NAMES = "names.json"
"""The file that lists the visible sheets. Each sheet that is not empty is saved under its index in that list."""


def save_sheets(path: Path, folder: Path, bytes_left: int) -> None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    names = [each.name for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    for number, name in enumerate(names):
        sheet, filled = workbook.get_sheet_by_name(name), False
        if sheet.start is None:
            continue
        with (table := folder / str(number)).open("w", encoding="utf-8", newline="") as text:
            writer, margin = csv.writer(text, "excel-tab", quoting=csv.QUOTE_ALL), [""] * sheet.start[1]
            for row in sheet.iter_rows():
                cells = [cell if type(cell) is str else _text(cell) for cell in row]
                filled = filled or any(map(str.strip, cells))
                if (bytes_left := bytes_left - writer.writerow(margin + cells)) < 0:
                    sys.exit(TOO_LARGE)
        del sheet
        if not filled:
            table.unlink()
    (folder / NAMES).write_text(json.dumps(names), encoding="utf-8")


def _text(cell: Any) -> str:
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


if __name__ == "__main__":
    save_sheets(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
