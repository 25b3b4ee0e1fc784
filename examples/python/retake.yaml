cassettes: cassettes
