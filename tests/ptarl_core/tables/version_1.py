"""Files that the first release read otherwise. version_1.json has what it made of them."""

from datetime import timedelta

import pandas as pd

from tests.ptarl_core.tables.making import json_lines, xlsx

HOURS = [timedelta(hours=hours) for hours in (2, 30, 5)]
FILES = {
    "totals": "region,n\nnorth,1\nnorth,2\nnorth Total,3\nsouth,4\nTotal,50\n",
    "units": "plan,m,n\n,-,-\nbasic,1,2\nplus,2,3\n",
    "ditto marks": 'a,b,n\nx,p,1\nx,",2\nx,q,3\nx,",4\nx,p,5\n',
    "years": "born,day,n\n13/02/55,23-01-13,1\n14/02/75,23-01-22,2\n",
    "codes": "section,date\n1.1,20240131\n1.10,20240201\n1.1,20240202\n1.10,20240203\n",
    "strays": "fee,n\n" + "".join(f"${i},{i}\n" for i in range(70)) + "$ -,5kg\n",
    "workbook": xlsx(
        [
            ["region", "rate", "worked", "zip"],
            ["north", 0.4, HOURS[0], 7],
            [None, 0.125, HOURS[1], 12],
            ["south", 0.8, HOURS[2], 120],
        ],
        {1: "0%", 2: "[h]:mm:ss", 3: "000"},
        ["A2:A3"],
    ),
    "parquet": pd.DataFrame(
        {"took": pd.Series(HOURS, dtype="timedelta64[ms]"), "code": ["1.10", "1E5", "2"]}
    ).to_parquet(),
    "json lines": json_lines(
        {"id": 10**19 + i, "tag": f"2024-01-0{i + 1}T10:00:00Z", "n": i} for i in range(3)
    ),
}
