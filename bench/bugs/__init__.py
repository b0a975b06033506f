"""Published bugs, brought back by building Debian's sources without their security patches.

catalog.py has the servers and fixes.py their bugs. source.py works out which patches can be left
out together, and programs.py builds the result. runs.py fuzzes the build that has every bug,
attribution.py tells which bug each finding is, and score.py is the part that prints the tables.
`python3 -m bench.bugs` lists the bugs.
"""
