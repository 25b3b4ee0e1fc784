type AnyFunction = (...args: any[]) => unknown;

/**
 * Marks a part of the agent. It always runs, and its HTTP is filed under its name.
 * Outside retake the result only calls `fn`.
 */
export function step<F extends AnyFunction>(name: string, fn: F): F;

/**
 * Marks a function with an effect, such as a query or an email. It runs while recording.
 * In replay it returns the result, or throws the error, that it gave for the same input.
 * Outside retake the result only calls `fn`.
 */
export function tool<F extends AnyFunction>(name: string, fn: F, options?: ToolOptions<NoInference<F>>): F;

export interface ToolOptions<F extends AnyFunction> {
  /** Returns what tells one call from another, where the arguments are not all data. */
  input?(this: ThisParameterType<F>, ...args: Parameters<F>): unknown;
}

type NoInference<T> = [T][T extends unknown ? 0 : never];

export {};
