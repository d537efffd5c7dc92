/** The kernel's question, with its buttons. */

import React, { type KeyboardEvent, useEffect, useRef, useState } from 'react';
import type { Link } from './link';
import type { Question } from './protocol';

/** With Alt, so that no one approves a step by typing in a cell. */
const KEYS: Record<string, string> = { run: 'R', yes: 'Y', turn: 'T', edit: 'E', no: 'N' };
const LINE_KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'title' };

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

  /** The keys that run a cell. */
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === 'Enter' && (event.shiftKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      run();
    }
  }

  return (
    <>
      <textarea
        ref={area}
        aria-label="The step’s code"
        spellCheck={false}
        rows={Math.min(code.split('\n').length + 1, 20)}
        value={code}
        onChange={(event) => setCode(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <div className="ctx-Ask-row">
        <Choice label="Run this instead" shortcut="Y" isMain onClick={run} />
        <Choice label="Back" onClick={props.onBack} />
      </div>
    </>
  );
}
