"""One typed picture of a trader's situation, whatever the host or venue."""
