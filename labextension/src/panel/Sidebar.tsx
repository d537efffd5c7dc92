import type { JupyterFrontEnd } from '@jupyterlab/application';
import { PathExt } from '@jupyterlab/coreutils';
import { ReactWidget } from '@jupyterlab/ui-components';
import { Signal } from '@lumino/signaling';
import React, { type KeyboardEvent, useLayoutEffect, useRef, useState } from 'react';
import { loadAgent } from '../commands';
import { agentIcon } from '../icons';
import type { Link } from '../link';
import { Always, Notices, Question, Sharing } from './Banners';
import { ContextTab } from './ContextTab';
import { MemoryTab } from './MemoryTab';
import { Empty, MainButton, type TabProps } from './parts';
import { SessionTab } from './SessionTab';

const TABS = { Context: ContextTab, Memory: MemoryTab, Session: SessionTab };
type Tab = keyof typeof TABS;
const NAMES = Object.keys(TABS) as Tab[];
const ARROWS: Record<string, number> = { ArrowRight: 1, ArrowLeft: NAMES.length - 1 };

export class Sidebar extends ReactWidget {
  /** It has been opened, or it is open and has something new to show. */
  readonly shown = new Signal<this, void>(this);
  link: Link | null = null;

  constructor(private readonly app: JupyterFrontEnd) {
    super();
    this.id = 'ctx-kernel-sidebar';
    this.title.icon = agentIcon;
    this.title.caption = 'Agent';
    this.addClass('jp-SidePanel');
    this.addClass('ctx-Sidebar');
    Object.assign(this.node, { role: 'region', ariaLabel: 'Agent' });
  }

  follow(link: Link | null): void {
    this.link?.changed.disconnect(this.refresh, this);
    this.link = link;
    link?.changed.connect(this.refresh, this);
    this.refresh();
  }

  protected override onAfterShow(): void {
    this.refresh();
  }

  protected override onActivateRequest(): void {
    this.node.querySelector<HTMLElement>('[aria-selected=true]')?.focus();
  }

  private refresh(): void {
    if (this.isVisible) {
      this.update();
      this.shown.emit();
    }
  }

  protected override render() {
    return <Body app={this.app} link={this.link} />;
  }
}

function Body({ app, link }: { app: JupyterFrontEnd; link: Link | null }) {
  const [tab, setTab] = useState<Tab>('Context');
  const pane = useRef<HTMLDivElement>(null);
  const scrolled = useRef(new Map<Tab, number>()).current;
  useLayoutEffect(() => {
    pane.current?.scrollTo(0, scrolled.get(tab) ?? 0);
  }, [tab, scrolled]);

  function switchTo(next: Tab) {
    scrolled.set(tab, pane.current?.scrollTop ?? 0);
    setTab(next);
  }

  return (
    <>
      <h2 className="jp-SidePanel-header ctx-Header">
        Agent
        <span>{link && PathExt.basename(link.panel.context.path)}</span>
        <span className="ctx-Activity">{link?.state.activity?.line}</span>
      </h2>
      <TabList tab={tab} onTab={switchTo} />
      <div role="alert">{link && <Question link={link} />}</div>
      {link && <Always link={link} />}
      <div className="ctx-Tab" role="tabpanel" aria-label={tab} ref={pane}>
        {link ? (
          <Content key={link.panel.id} tab={tab} app={app} link={link} />
        ) : (
          <Empty title="No notebook">Open a notebook to see what its agent knows.</Empty>
        )}
      </div>
      {link && <Notices link={link} />}
      {link?.isLoaded && <Sharing link={link} />}
    </>
  );
}

function TabList({ tab, onTab }: { tab: Tab; onTab(tab: Tab): void }) {
  function onKeyDown(event: KeyboardEvent<HTMLElement>) {
    const step = ARROWS[event.key];
    if (step) {
      const next = (NAMES.indexOf(tab) + step) % NAMES.length;
      onTab(NAMES[next] as Tab);
      (event.currentTarget.children[next] as HTMLElement).focus();
    }
  }
  return (
    <div className="ctx-TabList" role="tablist" onKeyDown={onKeyDown}>
      {NAMES.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === tab}
          tabIndex={name === tab ? 0 : -1}
          onClick={() => onTab(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

function Content({ tab, app, link }: TabProps & { tab: Tab }) {
  const Current = TABS[tab];
  if (link.phase === 'live' || (tab === 'Context' && link.state.meter)) {
    return <Current app={app} link={link} />;
  }
  if (link.phase === 'no kernel') {
    return <Empty title="No kernel">Choose a Python kernel for this notebook.</Empty>;
  }
  if (link.phase === 'not loaded') {
    const load = () => loadAgent(link);
    return (
      <Empty title="The agent is not loaded" action={<MainButton label="Load it" onClick={load} />}>
        Run <code>%load_ext ctx_kernel</code>, or choose the kernel “Python 3 (ctx)”.
      </Empty>
    );
  }
  return <Empty title="Waiting for the kernel">This fills in as soon as the kernel is free.</Empty>;
}
