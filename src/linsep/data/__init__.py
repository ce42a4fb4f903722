"""Readers, designs and sources: where rows come from and how they are stored."""
