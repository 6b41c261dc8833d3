"""The record of a study: its registration, its ledger, and what each run was made from."""
