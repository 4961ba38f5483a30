"""Who may do what: accounts, rights, rules, deadlines and notices."""
