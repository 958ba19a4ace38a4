"""The files of a campaign's directory."""

HEADER_FILE = "campaign.json"
JOURNAL_FILE = "flights.jsonl"
TABLE_FILE = "flights.csv"
SWEEPS_FILE = "throttle-sweeps.json"
