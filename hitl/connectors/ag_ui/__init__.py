"""The connector for an agent that speaks AG-UI."""

PREFIX = "ag-ui+"
