"""The figures of docs/results.md. Nothing else imports these."""
