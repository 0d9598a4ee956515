"""The theorems as executable claims, the falsifier, closed forms, certificates and the auditor."""
