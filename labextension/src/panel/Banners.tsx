/** What needs attention, whichever tab is open. */

import { closeIcon } from '@jupyterlab/ui-components';
import React from 'react';
import { jumpTo } from '../cells';
import type { Link } from '../link';
import { IconButton, MainButton, TextButton, Words } from './parts';

/** They go at the foot, so that no row moves from under the pointer. */
export function Notices({ link }: { link: Link }) {
  const { notice, state } = link;
  const undo = notice?.undo;
  return (
    <div role="status">
      {state.trouble && (
        <div className="ctx-Banner" data-kind="error">
          <Words text={state.trouble} />
        </div>
      )}
      {notice && (
        <div className="ctx-Banner ctx-Notice" data-kind={notice.kind}>
          <span>
            <Words text={notice.text} />
          </span>
          {undo && (
            <TextButton
              label="Undo that"
              onClick={() => link.act('Undo', undo.action, undo.arguments)}
            />
          )}
          <IconButton icon={closeIcon} label="Dismiss" onClick={() => link.tell(null)} />
        </div>
      )}
    </div>
  );
}

export function Always({ link }: { link: Link }) {
  const { always = [] } = link.state;
  return always.length ? (
    <div className="ctx-Banner" data-kind="waiting">
      Running without asking: {always.join(', ')}.
      <TextButton label="Ask again" onClick={() => link.act('Ask again', 'revoke', {})} />
    </div>
  ) : null;
}

export function Sharing({ link }: { link: Link }) {
  const { isShared = false } = link.state;
  const toggle = () =>
    isShared ? link.act('Stop sharing', 'unshareKernel', {}) : link.act('Share', 'shareKernel', {});
  return (
    <div className="ctx-Sharing" data-shared={isShared}>
      <label title="Claude Code, Codex or any agent that has the MCP server ctx-kernel mcp">
        <input
          type="checkbox"
          role="switch"
          checked={isShared}
          aria-checked={isShared}
          onChange={toggle}
        />
        Share with my own agent
      </label>
      {isShared && (
        <p>
          It sees what our agent sees, and you approve its steps here. What it has seen cannot be
          erased, and with a shell it can read this notebook’s file.
        </p>
      )}
    </div>
  );
}

export function Question({ link }: { link: Link }) {
  const { question, questionCell } = link;
  const { typed, cell = '' } = link.state.activity ?? {};
  if (!question && !typed) {
    return null;
  }

  function goToIt() {
    jumpTo(link.panel, questionCell?.model.id ?? cell);
    link.panel.node.querySelector<HTMLElement>('.ctx-Ask button, .jp-Stdin-input')?.focus();
  }

  return (
    <div className="ctx-Banner ctx-Question" data-kind="waiting">
      <strong>The agent is waiting for you</strong>
      <p>{question?.text ?? typed}</p>
      {link.hasLostPrompt ? (
        <>
          <p>
            Its box was lost in a reload, or is in another window. Interrupt, then run the cell
            again. The conversation is kept.
          </p>
          <MainButton label="Interrupt" warns onClick={() => link.kernel?.interrupt()} />
        </>
      ) : (
        <MainButton label="Go to the question" onClick={goToIt} />
      )}
    </div>
  );
}
