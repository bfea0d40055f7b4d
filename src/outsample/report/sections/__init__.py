"""The sections and sentences that the pages of several commands share."""
