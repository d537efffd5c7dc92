/** Has the kernel import the agent ahead of the first prompt, once there is a sign of one. */

import { Signal } from '@lumino/signaling';
import { isPrompt } from './cells';
import type { Link } from './link';
import type { Sidebar } from './panel/Sidebar';

/** The import holds the kernel for seconds, so it waits for a pause in the user's own cells. */
const QUIET_MS = 1000;

export class WarmUp {
  private isWanted = false;
  private wasAsked = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly link: Link,
    private readonly sidebar: Sidebar,
  ) {
    const { panel } = link;
    link.changed.connect(this.consider, this);
    sidebar.shown.connect(this.consider, this);
    panel.sessionContext.statusChanged.connect(this.onStatus, this);
    panel.content.node.addEventListener('keyup', () => this.onTyped());
    panel.disposed.connect(() => Signal.clearData(this));
  }

  private consider(): void {
    const { link, sidebar } = this;
    this.wasAsked &&= link.isLoaded; // the next kernel starts cold
    const isWatched = sidebar.isVisible && sidebar.link === link;
    if ((this.isWanted || isWatched) && link.isLoaded && !this.wasAsked) {
      this.timer ??= setTimeout(() => this.ask(), QUIET_MS);
    }
  }

  private onTyped(): void {
    const { activeCell, mode } = this.link.panel.content;
    if (!this.wasAsked && mode === 'edit' && activeCell && isPrompt(activeCell.model)) {
      this.isWanted = true;
      this.consider();
    }
  }

  private onStatus(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.consider();
  }

  private ask(): void {
    this.timer = undefined;
    if (this.link.isLoaded && this.link.kernel?.status === 'idle') {
      [this.isWanted, this.wasAsked] = [false, true];
      this.link.request('warmUp', {}).catch(() => null); // the prompt meets it again, and says so
    }
  }
}
