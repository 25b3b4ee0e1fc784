// Loading this module adds retake to node:test.
export {};
