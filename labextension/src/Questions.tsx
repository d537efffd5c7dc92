/** Keep the kernel's question in view: at its cell, or else at the edge of the notebook. */

import type { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import type { Cell } from '@jupyterlab/cells';
import { ReactWidget } from '@jupyterlab/ui-components';
import { Signal } from '@lumino/signaling';
import { type PanelLayout, Widget } from '@lumino/widgets';
import React from 'react';
import { jumpTo } from './cells';
import type { Link } from './link';
import { Question as Banner } from './panel/Banners';
import { TextButton } from './panel/parts';
import { QuestionBox } from './QuestionBox';

const SCROLL_MS = 500;

export class Questions {
  private shown: Shown | null = null;
  private toast = '';

  constructor(
    private readonly app: JupyterFrontEnd,
    private readonly link: Link,
  ) {
    const { panel } = link;
    app.shell.currentChanged?.connect(() => requestAnimationFrame(() => this.callBack()), this);
    link.changed.connect(this.update, this);
    panel.model?.cells.changed.connect(this.update, this);
    panel.node.addEventListener('keydown', (event) => this.onKey(event), true);
    panel.disposed.connect(() => {
      Signal.clearData(this);
      this.shown?.dispose();
      this.shown = null;
      this.callBack();
    });
  }

  private update(): void {
    const { link, shown } = this;
    const id = link.question?.id ?? link.state.activity?.typed ?? '';
    const cell = id && !link.hasLostPrompt ? link.questionCell : undefined;
    if (shown && (shown.key !== id || shown.cell !== cell)) {
      if (shown.node.contains(document.activeElement)) {
        // Else the focus leaves the notebook with the button, and the next question gets no keys.
        link.panel.content.activeCell?.node.focus({ preventScroll: true });
      }
      shown.dispose();
      this.shown = null;
    }
    if (id && !this.shown) {
      this.shown = new Shown(link, id, cell);
    }
    this.callBack();
  }

  /** Tell a user who has turned to another document. */
  private callBack(): void {
    const { panel } = this.link;
    const isNeeded = this.shown && !panel.isVisible;
    if (isNeeded && !this.toast) {
      const actions = [{ label: 'Show', callback: () => this.app.shell.activateById(panel.id) }];
      const text = `The agent is waiting for you in ${panel.title.label}.`;
      this.toast = Notification.warning(text, { autoClose: false, actions });
    } else if (!isNeeded && this.toast) {
      Notification.dismiss(this.toast);
      this.toast = '';
    }
  }

  private onKey(event: KeyboardEvent): void {
    const isOurs = event.altKey && !event.ctrlKey && !event.metaKey && !event.repeat;
    const button = this.shown?.node.querySelector<HTMLElement>(
      `[aria-keyshortcuts="Alt+${event.code.replace(/^Key|\W/g, '')}"]`,
    );
    if (isOurs && button) {
      event.preventDefault();
      event.stopPropagation();
      button.click();
    }
  }
}

/** One question. Only its node moves, since Lumino would discard what was typed in it. */
class Shown extends ReactWidget {
  private readonly slot = new Widget();
  private observer: IntersectionObserver | undefined;
  private isDocked = false;

  constructor(
    private readonly link: Link,
    readonly key: string,
    readonly cell: Cell | undefined,
  ) {
    super();
    this.slot.addClass('ctx-CellQuestion');
    if (cell) {
      (cell.layout as PanelLayout).addWidget(this.slot);
      this.place(false);
      const timeout = new Promise((resolve) => setTimeout(resolve, SCROLL_MS));
      void Promise.race([this.reveal(cell), timeout]).then(() => this.followScrolling());
    } else {
      this.place(true);
    }
  }

  override dispose(): void {
    this.observer?.disconnect();
    this.onBeforeDetach(Widget.Msg.BeforeDetach);
    this.node.remove();
    this.slot.dispose();
    super.dispose();
  }

  protected override render() {
    const { link, cell, isDocked } = this;
    const { question, state, kernel } = link;
    if (!question) {
      return isDocked ? <Banner link={link} /> : null; // it waits in Jupyter's own input box
    }
    // The running cell shows the step itself, unless it lost that in a reload.
    const isShown = !isDocked && !question.cell && state.activity?.page === kernel?.clientId;
    return (
      <>
        {isDocked && (
          <div className="ctx-Dock-title">
            The agent is waiting for you
            {cell && (
              <TextButton label="Show the cell" onClick={() => jumpTo(link.panel, cell.model.id)} />
            )}
          </div>
        )}
        <QuestionBox {...{ link, question }} showsStep={!isShown} />
      </>
    );
  }

  /** Never away from where the user is typing. */
  private async reveal(cell: Cell): Promise<void> {
    const { content } = this.link.panel;
    if (!document.activeElement?.closest('.cm-editor')) {
      // The notebook holds on to its own target, which may leave out the foot of a tall cell.
      if (!this.slot.node.offsetParent) {
        await content.scrollToItem(content.widgets.indexOf(cell), 'end').catch(() => null);
      }
      await new Promise(requestAnimationFrame);
      await this.renderPromise;
      this.slot.node.scrollIntoView({ block: 'nearest' });
    }
  }

  /** The buttons are at the foot of the slot, so that is the part that has to be in view. */
  private followScrolling(): void {
    if (this.isDisposed) {
      return;
    }
    const foot = this.slot.node.appendChild(document.createElement('span'));
    this.observer = new IntersectionObserver((entries) => {
      const entry = entries[entries.length - 1] as IntersectionObserverEntry;
      this.toggleClass('ctx-mod-below', entry.boundingClientRect.top > window.innerHeight / 2);
      if (entry.isIntersecting === this.isDocked) {
        this.place(!entry.isIntersecting);
      }
    });
    this.observer.observe(foot);
  }

  private place(isDocked: boolean): void {
    const { node, slot, link } = this;
    const focused = node.querySelector<HTMLElement>(':focus');
    // The slot keeps its height, or its foot would come into view and call the question back.
    slot.node.style.minHeight = isDocked ? `${slot.node.offsetHeight}px` : '';
    this.isDocked = isDocked;
    this.toggleClass('ctx-Dock', isDocked);
    isDocked ? link.panel.node.append(node) : slot.node.prepend(node);
    focused?.focus({ preventScroll: true });
    this.update();
  }
}
