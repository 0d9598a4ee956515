"""The theorems as executable claims, the falsifier, certificates and the auditor."""
