/** Which connections to a kernel this browser tab has had, also before it was reloaded. */

const KEY = 'ctx-kernel:connections';
const MOST = 100;

function connections(): string[] {
  return JSON.parse(sessionStorage.getItem(KEY) ?? '[]');
}

export function noteConnection(id: string): void {
  sessionStorage.setItem(KEY, JSON.stringify([...connections(), id].slice(-MOST)));
}

export function wasThisTabs(id: string | undefined): boolean {
  return connections().includes(id ?? '');
}
