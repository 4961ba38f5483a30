"""The desk's tables, their migrations, and one module of queries for each.

Queries take the connection of a transaction that their caller opened with `Database`.
"""
