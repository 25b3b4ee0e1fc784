/** Adds retake to a test runner's configuration, in any form that the runner takes. */
export function withRetake<Config>(config: Config): Config;
