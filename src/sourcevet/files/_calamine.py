"""A script that reads a workbook from standard input, and writes its sheets as a pickle.

calamine fills in a sheet's whole rectangle, and copies a shared string into each of its cells. So
a small file can ask for any amount of memory, and a failure to get it ends the process. Hence
this one, whose argument is the most memory that it may take.
"""

import io
import pickle
import sys

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        limits = int(sys.argv[1]), *resource.getrlimit(resource.RLIMIT_DATA)
        most = min(limit for limit in limits if limit >= 0)
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    pages = [
        (
            page.name,
            page.visible == SheetVisibleEnum.Visible,
            book.get_sheet_by_name(page.name).to_python(skip_empty_area=False),
        )
        for page in book.sheets_metadata
        if page.typ == SheetTypeEnum.WorkSheet
    ]
    pickle.dump(pages, sys.stdout.buffer)
