/** The kernel's question, with its buttons, at the cell that it is about. */

import { ReactWidget } from '@jupyterlab/ui-components';
import { Signal } from '@lumino/signaling';
import type { PanelLayout } from '@lumino/widgets';
import React, { type KeyboardEvent, useEffect, useRef, useState } from 'react';
import type { Link } from './link';
import type { Question } from './protocol';

/** With Alt, so that no one approves a step by typing in a cell. */
const KEYS: Record<string, string> = { run: 'R', yes: 'Y', turn: 'T', edit: 'E', no: 'N' };
const LINE_KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'title' };

export class Questions {
  private shown: { id: string; widget: ReactWidget } | null = null;

  constructor(private readonly link: Link) {
    link.changed.connect(this.update, this);
    link.panel.disposed.connect(() => Signal.clearData(this));
    link.panel.node.addEventListener('keydown', (event) => this.onKey(event), true);
  }

  private update(): void {
    const { link } = this;
    const { question } = link;
    if (this.shown && (this.shown.id !== question?.id || this.shown.widget.isDisposed)) {
      if (this.shown.widget.node.contains(document.activeElement)) {
        // Else the focus leaves the notebook with the button, and the next question gets no keys.
        link.panel.content.activeCell?.node.focus({ preventScroll: true });
      }
      this.shown.widget.dispose();
      this.shown = null;
    }
    const cell = link.questionCell;
    if (question && cell && !this.shown) {
      // The running cell shows the step itself, unless it lost that in a reload.
      const isShown = !question.cell && link.state.activity?.page === link.kernel?.clientId;
      const widget = ReactWidget.create(
        <QuestionBox {...{ link, question }} showsStep={!isShown} />,
      );
      widget.addClass('ctx-CellQuestion');
      (cell.layout as PanelLayout).addWidget(widget);
      this.shown = { id: question.id, widget };
      void this.reveal(widget, link.panel.content.widgets.indexOf(cell));
    }
  }

  /** Never away from where the user is typing. */
  private async reveal(widget: ReactWidget, index: number): Promise<void> {
    const { content } = this.link.panel;
    if (!document.activeElement?.closest('.cm-editor')) {
      await content.scrollToItem(index).catch(() => null);
      await widget.renderPromise;
      widget.node.scrollIntoView({ block: 'nearest' });
    }
  }

  private onKey(event: globalThis.KeyboardEvent): void {
    const isOurs = event.altKey && !event.ctrlKey && !event.metaKey && !event.repeat;
    const button = this.shown?.widget.node.querySelector<HTMLElement>(
      `[aria-keyshortcuts="Alt+${event.code.replace(/^Key|\W/g, '')}"]`,
    );
    if (isOurs && button) {
      event.preventDefault();
      event.stopPropagation();
      button.click();
    }
  }
}

export function QuestionBox(props: { link: Link; question: Question; showsStep: boolean }) {
  const { link, question } = props;
  const [isEditing, setEditing] = useState(false);
  const answer = (option: string, text = '') => link.answer(question, option, text);

  function onCorrection(event: KeyboardEvent<HTMLInputElement>) {
    const text = event.currentTarget.value.trim();
    if (event.key === 'Enter' && text) {
      answer('correction', text);
    }
  }

  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset cannot shrink around long code
    <div className="ctx-Ask" role="group" aria-label={question.text} data-lm-suppress-shortcuts>
      {isEditing ? (
        <StepEditor
          code={question.code}
          onRun={(code) => answer('edit', code)}
          onBack={() => setEditing(false)}
        />
      ) : (
        <>
          {props.showsStep && question.shown && <Step question={question} />}
          <div className="ctx-Ask-row">
            <strong>{question.text}</strong>
            {question.options.map(({ id, label }, place) => (
              <Choice
                key={id}
                {...{ label, shortcut: KEYS[id], isMain: place === 0 }}
                onClick={() => (id === 'edit' ? setEditing(true) : answer(id))}
              />
            ))}
            {question.takesCorrection && (
              <input
                className="jp-mod-styled"
                aria-label="Say what to change"
                placeholder="Or say what to change, and press Enter"
                onKeyDown={onCorrection}
              />
            )}
          </div>
        </>
      )}
    </div>
  );
}

function Choice(props: { label: string; shortcut?: string; isMain?: boolean; onClick(): void }) {
  const keys = props.shortcut && `Alt+${props.shortcut}`;
  return (
    <button
      type="button"
      className={`jp-mod-styled ${props.isMain ? 'jp-mod-accept' : 'ctx-mod-plain'}`}
      title={keys}
      aria-keyshortcuts={keys}
      onClick={props.onClick}
    >
      {props.label}
    </button>
  );
}

function Step({ question }: { question: Question }) {
  return (
    <pre>
      {question.shown.split('\n').map((line, number) => (
        <div key={number} data-line={question.isDiff ? LINE_KINDS[line[0] ?? ''] : undefined}>
          {(question.isDiff ? line.replace(/^@@ | @@$/g, '') : line) || ' '}
        </div>
      ))}
    </pre>
  );
}

function StepEditor(props: { code: string; onRun(code: string): void; onBack(): void }) {
  const [code, setCode] = useState(props.code);
  const area = useRef<HTMLTextAreaElement>(null);
  useEffect(() => area.current?.focus(), []);
  const run = () => code.trim() && props.onRun(code);
  return (
    <>
      <textarea
        ref={area}
        aria-label="The step’s code"
        spellCheck={false}
        rows={Math.min(code.split('\n').length + 1, 20)}
        value={code}
        onChange={(event) => setCode(event.target.value)}
      />
      <div className="ctx-Ask-row">
        <Choice label="Run this instead" shortcut="Y" isMain onClick={run} />
        <Choice label="Back" onClick={props.onBack} />
      </div>
    </>
  );
}
