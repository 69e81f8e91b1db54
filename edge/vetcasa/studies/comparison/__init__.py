"""Our values beside a reference method's: agreement, verdicts, and settings that fit."""
