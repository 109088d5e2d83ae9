/** Why a call has no value, in words for the user. A transient one may pass if the call is made again. */
export class Fault extends Error {
  /** @param {{message: string, setting?: string, line?: number, transient?: boolean}} fault */
  constructor({ message, setting = "", line = 0, transient = false }) {
    super(message);
    this.setting = setting;
    this.line = line;
    this.transient = transient;
  }
}
